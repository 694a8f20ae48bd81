"""The skill pack: the bundled skills, with a site's own laid over them."""

from pathlib import Path

from mcp.extensions.skills.catalog import SkillCatalog

from bwhy_tools.base.bundled import bundled_folder
from bwhy_tools.base.errors import BwhyError, UsageError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.user_files import read_text
from bwhy_tools.base.wording import say
from bwhy_tools.results.site import SkillInfo, SkillText

RULES_FILE = "references/rules.md"


class SkillPack:
    def __init__(self, settings: Settings):
        site_folder = settings.skills_dir
        self._folders = _skill_folders(bundled_folder("skills"))
        self.conventions = ""
        if site_folder:
            if not site_folder.is_dir():
                raise BwhyError(say("error.no_folder", path=site_folder))
            self._folders |= _skill_folders(site_folder)
            if (site_folder / "conventions.md").exists():
                self.conventions = read_text(site_folder / "conventions.md").strip()
        self.catalog = SkillCatalog(*map(self._load, self._folders.values()))

    def _load(self, folder: Path) -> SkillCatalog:
        try:
            files = dict(SkillCatalog(folder).files)
        except (OSError, ValueError) as error:
            raise BwhyError(say("error.bad_setting", origin=folder, why=error)) from error
        rules = f"{folder.name}/{RULES_FILE}"
        if self.conventions and rules in files:
            heading = "# This site's conventions, which override the above"
            files[rules] = f"{files[rules]!s}\n{heading}\n\n{self.conventions}\n"
        return SkillCatalog(files)

    def skills(self) -> list[SkillInfo]:
        return [
            SkillInfo(
                name=each.name, description=each.description, origin=str(self._folders[each.name])
            )
            for each in self.catalog.skills.values()
            if each.name in self._folders
        ]

    def read(self, name: str) -> SkillText:
        """Read a skill by its name, or one of its files as `name/references/file.md`."""
        skill, _, file = name.strip().partition("/")
        files = [path for path in self.catalog.files if path.startswith(f"{skill}/")]
        text = self.catalog.files.get(f"{skill}/{file or 'SKILL.md'}")
        if not isinstance(text, str):
            raise UsageError(
                say("error.unknown_skill", name=name, known=files or list(self._folders))
            )
        body = text if file else text.split("---", 2)[2]
        return SkillText(name=name, text=body.strip(), files=files)

    def install(self, target: Path, replace: bool) -> list[Path]:
        """Copy the skills into another agent's folder. A changed copy there is kept unless told."""
        wanted = {
            target / path: content.encode() if isinstance(content, str) else content
            for path, content in self.catalog.files.items()
        }
        try:
            for path, content in wanted.items():
                if not replace and path.exists() and path.read_bytes() != content:
                    raise BwhyError(say("error.skill_exists", path=path))
            for path, content in wanted.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        except OSError as error:
            raise BwhyError(say("error.unwritable", path=target, why=error.strerror)) from error
        return [target / name for name in self._folders]


def _skill_folders(root: Path) -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(root.glob("*/SKILL.md"))}
