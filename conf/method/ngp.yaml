# @package _global_
# A re-implementation of Instant-NGP: each frame is taken for an instant, global-shutter view from its given pose.
method:
  name: ngp
  nerf: true
  lacks: [sensor.tau, sensor.readout, sensor.delay, sensor.exposure, sensor.offset, sensor.gain, refine.readout,
    refine.mounting, refine.levels]
sensor: {tau: 0, readout: 0, delay: 0, offset: false, gain: false}
refine: {poses: false, time_offset: false, mounting: false, readout: false, levels: false}
