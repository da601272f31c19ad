"""`sync`, and the flags that other commands take from `headwater.toml`."""
