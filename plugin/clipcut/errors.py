"""The exceptions that clipcut raises. Each message names the cause and, where there is one, the remedy."""


class ClipcutError(Exception):
    """Base of every error that clipcut raises on purpose."""


class InputError(ClipcutError, ValueError):
    """A prompt, vector, filter, option or file cannot be used as given."""


class PictureError(InputError):
    """A file cannot be decoded as a picture."""


class ModelError(ClipcutError):
    """A model is unknown, cannot be loaded, or is not the one that a collection holds."""


class StoreError(ClipcutError):
    """Milvus cannot be reached, or refused a request."""


class CollectionError(StoreError):
    """A collection is missing, or cannot be used for what was asked."""


class MissingError(CollectionError):
    """There is no such collection or embedded database."""


class ComponentError(ClipcutError):
    """The model under a reliability check cannot be loaded, failed, or gave an answer that cannot be read."""


def first_line(error: BaseException) -> str:
    """Another library's error, cut to what fits in a one-line message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
