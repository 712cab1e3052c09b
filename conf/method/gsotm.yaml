# @package _global_
# A re-implementation of the model of Gaussian Splatting on the Move: a box exposure and a rolling shutter, with the
# poses fixed and each frame's velocity fitted.
method:
  name: gsotm
  velocities: true
  lacks: [sensor.tau, sensor.offset, sensor.gain, refine.poses, refine.mounting]
sensor: {tau: 0, exposure: 0.01, offset: false, gain: false}
refine: {poses: false, time_offset: false, mounting: false, readout: false, levels: false}
