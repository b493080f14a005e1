"""The values that both a call and its IR are described with."""
