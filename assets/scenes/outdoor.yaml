# A simulated yard under a cold sky. Metres and degrees, with z up; temperatures are kelvin above the scene's level.
sequences: # The windows and mean speeds of the TRNeRF dataset's outdoor sequences.
  slow: {window: [1505.29, 1735.29], metres_per_second: 0.18, degrees_per_second: 8}
  medium: {window: [2003.35, 2163.35], metres_per_second: 0.91, degrees_per_second: 33}
  fast: {window: [2438.4, 2538.4], metres_per_second: 2.81, degrees_per_second: 120}

walk:
  centre: [0, -0.3, 1.5]
  reach: [1.7, 0.8, 0.22]
  target: [0, 2.7, 1.3]
  sweep_degrees: [28, 11, 8]

sky: {zenith: -24, horizon: -9, cloud: 8}

movers: # Only with simulation.movers. The figure and the target go round ellipses.
  figure: {centre: [0, 1.9, 0], axes: [[1.1, 0, 0], [0, 0.3, 0]], speed: 1.3, kelvin: 15}
  ball: {between: [[-2, 1.5, 1], [2, 1.2, 1.1]], diameter: 0.12, kelvin: 20}
  target: {centre: [0, 22, 5.5], axes: [[12, 0, 0], [0, 1, 0.5]], speed: 8, diameter: 0.5, kelvin: -3}

objects:
  # The ground: a paved yard, a field and a plain. Each has coarser detail than the last, since it is further off.
  - {kind: panel, face: top, centre: [0, 3, 0], size: [18, 12], kelvin: 3, contrast: 4, texel: 0.016}
  - {kind: panel, face: top, centre: [0, 10, -0.01], size: [70, 50], kelvin: 0, contrast: 2.5, texel: 0.12}
  - {kind: panel, face: top, centre: [0, 0, -0.05], size: [1200, 1200], kelvin: -1, contrast: 1, texel: 5}
  # The board on its stand
  - {kind: board, centre: [0, 2.7, 1.4], paper: 1, ink: 11}
  - {kind: box, centre: [0, 2.74, 1.4], size: [1.84, 0.07, 1.53], kelvin: 2, contrast: 0.5, texel: 0.03}
  - {kind: cylinder, centre: [-0.7, 2.74, 0.32], diameter: 0.05, height: 0.64, kelvin: 8, contrast: 1, texel: 0.02}
  - {kind: cylinder, centre: [0.7, 2.74, 0.32], diameter: 0.05, height: 0.64, kelvin: 8, contrast: 1, texel: 0.02}
  # A shed, a container, a low wall, crates and a boulder
  - {kind: box, centre: [-5.2, 6.2, 1.4], size: [3.6, 3, 2.8], yaw: 22, kelvin: 4, contrast: 5, texel: 0.02}
  - {kind: box, centre: [5.6, 5.4, 1.2], size: [2.4, 4.4, 2.4], yaw: 18, kelvin: 7, contrast: 5, texel: 0.02}
  - {kind: box, centre: [0.3, 8.4, 0.55], size: [7, 0.3, 1.1], kelvin: 5, contrast: 4, texel: 0.022}
  - {kind: box, centre: [1.9, 3.1, 0.45], size: [0.9, 0.8, 0.9], yaw: -28, kelvin: 12, contrast: 4, texel: 0.008}
  - {kind: box, centre: [-1.9, 2.7, 0.35], size: [1.1, 0.6, 0.7], yaw: 30, kelvin: -2, contrast: 4, texel: 0.008}
  - {kind: box, centre: [-4.6, 1.9, 0.6], size: [1, 1.6, 1.2], yaw: -8, kelvin: 6, contrast: 5, texel: 0.012}
  - {kind: sphere, centre: [3.9, 2, 0.3], diameter: 1.1, kelvin: 6, contrast: 4, texel: 0.01}
  # A lamp post, a sign and a mast
  - {kind: cylinder, centre: [1.6, 5, 1.7], diameter: 0.09, height: 3.4, kelvin: 6, contrast: 1.5, texel: 0.02}
  - {kind: sphere, centre: [1.6, 5, 3.5], diameter: 0.36, kelvin: 18, contrast: 1.5, texel: 0.02}
  - {kind: cylinder, centre: [-1.8, 4.2, 1.1], diameter: 0.05, height: 2.2, kelvin: 8, contrast: 1, texel: 0.02}
  - {kind: box, centre: [-1.8, 4.2, 2.45], size: [0.7, 0.06, 0.5], yaw: 15, kelvin: 0, contrast: 5, texel: 0.01}
  - {kind: cylinder, centre: [-3, 13, 4], diameter: 0.1, height: 8, kelvin: 3, contrast: 1, texel: 0.05}
  # Trees
  - {kind: cylinder, centre: [5, 12, 1.3], diameter: 0.35, height: 2.6, kelvin: 3, contrast: 2, texel: 0.03}
  - {kind: sphere, centre: [5, 12, 3.9], diameter: 3.2, kelvin: -1, contrast: 3, texel: 0.03}
  - {kind: cylinder, centre: [-12, 7, 1.3], diameter: 0.4, height: 2.6, kelvin: 3, contrast: 2, texel: 0.03}
  - {kind: sphere, centre: [-12, 7, 4], diameter: 3.8, kelvin: -1, contrast: 3, texel: 0.03}
  # Distant buildings
  - {kind: box, centre: [-11, 28, 4], size: [14, 9, 8], yaw: 10, kelvin: 2, contrast: 5, texel: 0.09}
  - {kind: box, centre: [21, 24, 3], size: [16, 9, 6], yaw: -35, kelvin: 1, contrast: 5, texel: 0.09}
  - {kind: box, centre: [12, 75, 9], size: [16, 14, 18], yaw: -8, kelvin: -1, contrast: 4, texel: 0.25}
  - {kind: box, centre: [-60, 45, 5], size: [45, 14, 10], yaw: 50, kelvin: -1, contrast: 4, texel: 0.25}
  - {kind: box, centre: [55, 14, 4], size: [12, 34, 8], yaw: 12, kelvin: 0, contrast: 4, texel: 0.2}
