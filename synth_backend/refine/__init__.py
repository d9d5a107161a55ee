"""Learned firelight: training pairs, FGL-GAN and LGC-GAN, and `refine`."""
