"""What a name says about a file or a folder."""

import os

RAW_ENDINGS = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".rw2", ".rwl"),
    *(".pef", ".srw", ".3fr", ".iiq", ".mrw", ".erf", ".kdc", ".x3f"),
)
PICTURE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".avif", ".heic", ".heif", ".hif", ".pgm", ".ppm", *RAW_ENDINGS),
)
VIDEO_ENDINGS = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".h264", ".264", ".hevc", ".h265", ".265"),
)
ARCHIVE_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", ".@__thumb"}  # Synology and QNAP
    | {"$recycle.bin", "system volume information", "__macosx", "lost+found"}
)


def is_system_name(name: str) -> bool:
    """Whether it is a folder in which a NAS or a system keeps thumbnails, snapshots or deleted files."""
    return name.lower() in _SYSTEM_FOLDERS


def in_system_folder(path: str, below: str = "") -> bool:
    """Folders that `below` names do not count, since the user chose them."""
    return any(is_system_name(part) and part not in below for part in path.split(os.sep))
