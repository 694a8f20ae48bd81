"""The screens of `bwhy top`. Only this package imports textual."""
