"""One agent's recording, made ready for estimation."""
