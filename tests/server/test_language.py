"""Each call may ask for its own language."""

import anyio
import pytest
from mcp import Client

from bwhy_tools.server.app import build_server
from support.cases import load_case
from support.incident import replaying

pytestmark = pytest.mark.anyio


async def test_calls_at_the_same_time_each_get_their_language():
    texts = {}
    async with Client(build_server(replaying(load_case("lsf/vl-008")))) as client:

        async def diagnose(lang):
            result = await client.call_tool("diagnose_job", {"job": "5", "lang": lang})
            texts[lang] = result.content[0].text

        async with anyio.create_task_group() as calls:
            for lang in ("zh", None, "en", "fr"):
                calls.start_soon(diagnose, lang)
        tools = (await client.list_tools()).tools
    assert ["根因分析" in texts[lang] for lang in ("zh", None, "en")] == [True, False, False]
    assert 'lang must be "en" or "zh"' in texts["fr"]
    assert all("lang" in tool.input_schema["properties"] for tool in tools)
