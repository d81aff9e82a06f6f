"""Conversion from any color tag or profile to sRGB."""
