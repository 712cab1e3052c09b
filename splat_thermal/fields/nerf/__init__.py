"""A NeRF: a hash grid and a small MLP, marched through an occupancy grid. `field.Nerf` is the way in."""
