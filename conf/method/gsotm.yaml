# @package _global_
# A re-implementation of the model of Gaussian Splatting on the Move: a box exposure and a rolling shutter, with the
# poses fixed and each frame's velocity fitted.
method:
  name: gsotm
  velocities: true
  lacks: [sensor.tau, sensor.offset, sensor.gain, refine.time_offset, refine.readout]
sensor: {tau: 0, exposure: 0.01, offset: false, gain: false}
refine: {time_offset: false, readout: false}
