# @package _global_
# A re-implementation of TRNeRF: ngp with a rolling shutter, the thermal kernel by quadrature along each pixel's own
# rays, and a learned fixed pattern.
method:
  name: trnerf
  nerf: true
  lacks: [refine.mounting, refine.levels]
refine: {poses: false, time_offset: false, mounting: false, readout: false, levels: false}
