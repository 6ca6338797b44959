"""The functional view: information that neurons hold, share and pass on."""
