# @package _global_
# A re-implementation of USB-NeRF: ngp with a rolling shutter. refine.poses=true also optimises the trajectory.
# It has no lag, so a fitted delay puts its rows where the lag's weight is.
method:
  name: usb_nerf
  nerf: true
  delays: true
  lacks: [sensor.tau, sensor.exposure, sensor.offset, sensor.gain, refine.mounting, refine.levels]
sensor: {tau: 0, offset: false, gain: false}
refine: {poses: false, mounting: false, readout: false, levels: false}
