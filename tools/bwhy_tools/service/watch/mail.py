"""Writing to an owner. Job names go only into a plain-text body, and user names are checked."""

import re
import smtplib
import ssl
from contextlib import closing, suppress
from datetime import datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Text, Verbatim, Wording, command_line, one_line, say
from bwhy_tools.service.watch.owners import Notice

TIMEOUT_SECONDS = 20
JOBS_LISTED = 20
USUAL_PORTS = {"none": 25, "starttls": 587, "tls": 465}
# Anything more, such as "@", "%" or ",", could send the mail somewhere else.
_MAILBOX = re.compile(r"\w[\w-]*(\.[\w-]+)*", re.ASCII)


class Declined(BwhyError):
    """The server answered, and did not take this mail."""


def check_settings(settings: Settings) -> None:
    if settings.mail_login and settings.mail_security == "none":
        raise BwhyError(say("mail.login_in_clear"))


def address_of(user: str, settings: Settings) -> str | None:
    if settings.mail_to is None or not _MAILBOX.fullmatch(user):
        return None
    return settings.mail_to.replace("{user}", user)


def compose(
    to: str, notices: list[Notice], cluster: str | None, settings: Settings, wording: Wording
) -> EmailMessage:
    domain = to.partition("@")[2]
    # Not every relay takes 8-bit text.
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"] = settings.mail_from or f"bwhy@{domain}"
    message["To"] = to
    message["Subject"] = wording(say(_subject(notices), cluster=cluster, count=len(notices)))
    message["Date"] = format_datetime(datetime.now().astimezone())
    message["Message-ID"] = make_msgid(domain=domain)
    message["Auto-Submitted"] = "auto-generated"  # so that no out-of-office reply comes back
    paragraphs = [[say("mail.hello", user=notices[0].user)]]
    paragraphs += map(_paragraph, notices[:JOBS_LISTED])
    if rest := notices[JOBS_LISTED:]:
        paragraphs.append([say("mail.more", count=len(rest))])
    contact = Verbatim(settings.admin_contact) if settings.admin_contact else None
    paragraphs.append([say("mail.footer", contact=contact)])
    body = "\n\n".join("\n".join(map(wording, lines)) for lines in paragraphs)
    message.set_content(mask_secrets(body))
    return message


def _subject(notices: list[Notice]) -> str:
    return "mail.subject_seat" if notices[0].topic == "seat" else "mail.subject_stuck"


def _paragraph(notice: Notice) -> list[Text]:
    job = notice.job
    check = say(
        "mail.check",
        command=command_line(["bwhy", job.id] if job else ["bwhy", "licenses", "--mine"]),
    )
    if job is None or notice.topic == "seat":
        return [say("mail.holder", holds=notice.why), check]
    name = one_line(mask_secrets(job.name), 60)
    return [say("mail.stuck", job=job.id, name=name, why=notice.why), check]


def send(message: EmailMessage, settings: Settings) -> None:
    """Blocks. Raises `Declined` if other mails may still go, and else `BwhyError`."""
    try:
        with closing(_connect(settings)) as server:
            if settings.mail_security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if settings.mail_login:
                password = settings.mail_password
                server.login(settings.mail_login, password.get_secret_value() if password else "")
            server.send_message(message)
            # The mail has been taken, whatever becomes of the goodbye.
            with suppress(OSError):
                server.quit()
    except smtplib.SMTPRecipientsRefused as error:
        raise Declined(_failure(message, *next(iter(error.recipients.values())))) from error
    except smtplib.SMTPDataError as error:
        raise Declined(_failure(message, error.smtp_code, error.smtp_error)) from error
    except smtplib.SMTPResponseException as error:
        raise BwhyError(_failure(message, error.smtp_code, error.smtp_error)) from error
    except (OSError, UnicodeError) as error:
        # An encoding error would quote a part of the password.
        why = error if isinstance(error, OSError) else type(error).__name__
        raise BwhyError(say("mail.failed", to=message["To"], why=why)) from None


def _connect(settings: Settings) -> smtplib.SMTP:
    host, port = settings.mail_server, settings.mail_port or USUAL_PORTS[settings.mail_security]
    if settings.mail_security == "tls":
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(host, port, timeout=TIMEOUT_SECONDS, context=context)
    return smtplib.SMTP(host, port, timeout=TIMEOUT_SECONDS)


def _failure(message: EmailMessage, code: int, said: bytes | str) -> Text:
    words = said if isinstance(said, str) else said.decode(errors="replace")
    return say("mail.failed", to=message["To"], why=f"{code} {words}")
