"""The CAAE: its parts, its two backbones, decoding and the model folder."""
