"""The problem and its proof: norms, proximal maps, smoothing and duality. No algorithms."""
