# @package _global_
# Plain splatting: each frame is taken for an instant, global-shutter view.
method:
  name: splat
  lacks: [sensor.tau, sensor.readout, sensor.delay, sensor.exposure, sensor.offset, sensor.gain, refine.time_offset, refine.readout]
sensor: {tau: 0, readout: 0, delay: 0, offset: false, gain: false}
refine: {time_offset: false, readout: false}
