"""Matrix products through whichever of torch's CPU kernels is quickest on this machine."""
