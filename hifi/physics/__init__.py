"""How an image becomes k-space: the Fourier transform, masks, coils and their `Encoding`."""
