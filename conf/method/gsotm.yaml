# @package _global_
# A re-implementation of the model of Gaussian Splatting on the Move: a box exposure and a rolling shutter, with the
# poses fixed and each frame's velocity fitted. It has no lag, so a fitted delay puts its box where the
# lag's weight is.
method:
  name: gsotm
  velocities: true
  delays: true
  lacks: [sensor.tau, sensor.offset, sensor.gain, refine.poses, refine.mounting]
sensor: {tau: 0, exposure: 0.01, offset: false, gain: false}
refine: {poses: false, mounting: false, readout: false, levels: false}
