"""Writes an audit as one HTML file, with the web page's own scripts and styles."""

import base64
import json
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from indexer.storage.catalog import UNSTORED
from memory_service.diagnostics.replies import Audit
from memory_service.web import STATIC, content_hash, import_map

if TYPE_CHECKING:
    from memory_service import Client, Memory

_SAVED_HEADS, _ABLATED_HEADS = 8, 3  # each costs runs of the model
_WHAT_A_HEAD_CHANGES: dict[str, Any] = {
    "source_tokens": {"__all__": {"logit"}},
    "tokens": {"__all__": {"promotes"}},
}
_ABLATE_TAKES = {"answer_id", "prompt", "answer", "max_tokens"}
_SCRIPTS = ("shared", "audit", "ablation", "dom", "format", "heatmap", "loading", "source-tokens")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>Audit · memory-service</title>
<style>{style}</style>
<main class="shared"><noscript>This audit needs JavaScript.</noscript></main>
<script type="application/json" id="saved">{saved}</script>
<script type="importmap" nonce="{nonce}">{scripts}</script>
<script type="module" nonce="{nonce}">import "#shared";</script>
</html>
"""


def audit_page(memory: Memory | Client, **arguments: Any) -> str:
    """Takes the arguments of `audit`. With a `head`, the page opens on that one."""
    style = "".join((STATIC / name).read_text("utf-8") for name in ("base.css", "audit.css"))
    nonce = secrets.token_hex(16)  # unlike a hash, it passes on to the modules that are imported
    policy = f"default-src 'none'; script-src 'nonce-{nonce}'; style-src {content_hash(style)}"
    scripts = import_map({name: _data_url(STATIC / f"{name}.js") for name in _SCRIPTS})
    exact = to_json(_gather(memory, arguments), inf_nan_mode="null")
    rounded = json.loads(exact, parse_float=lambda number: float(f"{float(number):.4g}"))
    saved = json.dumps(rounded, separators=(",", ":"))
    # Without a "<", no text can end the element that holds it.
    saved = saved.replace("<", r"\u003c")
    return _PAGE.format(policy=policy, style=style, saved=saved, nonce=nonce, scripts=scripts)


def _gather(memory: Memory | Client, arguments: dict[str, Any]) -> dict[str, Any]:
    chosen, arguments = arguments.get("head"), arguments | {"head": None, "max_parts": 0}
    audit = memory.audit(**arguments)
    heads = _strongest(audit, chosen)
    subject = {name: value for name, value in arguments.items() if name in _ABLATE_TAKES}
    by_head, ablations = {}, {}
    for rank, head in enumerate(heads):
        name = f"{head[0]}.{head[1]}"
        arguments.update(head=head, check=False)
        by_head[name] = memory.audit(**arguments).model_dump(include=_WHAT_A_HEAD_CHANGES)
        if rank < _ABLATED_HEADS:
            ablations[name] = memory.ablate(**subject, heads=(head,))
    documents = {token.document for token in audit.source_tokens if token.document}
    return {
        "audit": audit,
        "names": {each: memory.document(each).name for each in documents - {UNSTORED}},
        "rival": arguments.get("rival"),
        "chosen": chosen,
        "heads": heads,
        "byHead": by_head,
        "ablations": ablations,
    }


def _strongest(audit: Audit, chosen: tuple[int, int] | None) -> list[tuple[int, int]]:
    if audit.top is None:
        return []
    logits = {
        (layer, head): logit
        for layer, row in enumerate(audit.heads)
        for head, logit in enumerate(row)
    }
    top = audit.top.layer, audit.top.head
    ranked = [chosen or top, top, *sorted(logits, key=logits.__getitem__, reverse=True)]
    return list(dict.fromkeys(ranked))[:_SAVED_HEADS]


def _data_url(script: Path) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(script.read_bytes()).decode()}"
