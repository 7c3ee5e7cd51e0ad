"""/ and /static: the web page."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse

from memory_service.web import STATIC, content_hash, import_map

router = APIRouter(include_in_schema=False)

# Not from `mimetypes`, which on Windows can call a script plain text.
_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {path.name: path for path in STATIC.iterdir() if path.suffix in _TYPES}
_IMPORT_MAP = import_map({js.stem: f"./static/{js.name}" for js in sorted(STATIC.glob("*.js"))})
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self' {content_hash(_IMPORT_MAP)}; "
        "style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new
}


@router.get("/")
def page() -> Response:
    html = (STATIC / "index.html").read_text("utf-8").replace("{import_map}", _IMPORT_MAP)
    return HTMLResponse(html, headers=_HEADERS)


@router.get("/static/{name}")
def static(name: str) -> Response:
    if (path := _FILES.get(name)) is None:
        raise HTTPException(404, "The page has no such file.")
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
