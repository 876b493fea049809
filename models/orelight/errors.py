"""The errors that a user can cause and mend."""


class OrelightError(ValueError):
    """Bad input. The message gives the cause and the way out, and is shown with no traceback."""


class BundleError(OrelightError):
    """A model file that is cut, altered, too new or not safe to run."""


class AxisError(OrelightError):
    """A spectrum whose wavelengths or pixel count do not suit the model."""
