"""How a spectrum becomes a colour: lights, colorimetry and the `Camera`."""
