"""The file that a fit is saved in. `docs/saving.md` describes its format."""

IN_A_FOLDER = "fit.nc"
