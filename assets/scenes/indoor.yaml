# A simulated workshop, 9 m by 7 m. Metres and degrees, with z up; temperatures are kelvin above the scene's level.
sequences: # The windows and mean speeds of the TRNeRF dataset's indoor sequences.
  slow: {window: [1237.73, 1467.73], metres_per_second: 0.16, degrees_per_second: 9}
  medium: {window: [1839.44, 1999.44], metres_per_second: 0.85, degrees_per_second: 37}
  fast: {window: [2398.75, 2498.75], metres_per_second: 2.84, degrees_per_second: 148}

walk:
  centre: [0, -0.3, 1.45]
  reach: [1.5, 0.75, 0.25]
  target: [0, 2.6, 1.25]
  sweep_degrees: [27, 13, 9]

row: # For a walk onward: copies of the room along x, with a partition and a doorway in place of each wall between two.
  pitch: 9
  partition: {kind: box, centre: [4.5, 2.9, 1.6], size: [0.2, 3.2, 3.2], kelvin: -0.4, contrast: 2.2, texel: 0.014}

movers: # Only with simulation.movers. The figure and the target go round ellipses.
  figure: {centre: [0, 1.8, 0], axes: [[0.9, 0, 0], [0, 0.3, 0]], speed: 1.3, kelvin: 6}
  ball: {between: [[-1.9, 1.2, 1.05], [1.9, 1.5, 1.1]], diameter: 0.12, kelvin: 9}
  target: {centre: [0, 4.2, 2.7], axes: [[2.2, 0, 0], [0, 0.1, 0.1]], speed: 1.5, diameter: 0.1, kelvin: 3}

objects:
  # The room
  - {kind: panel, face: top, centre: [0, 1, 0], size: [9, 7], kelvin: -1.6, contrast: 1.8, texel: 0.012}
  - {kind: panel, face: bottom, centre: [0, 1, 3.2], size: [9, 7], kelvin: 0.8, contrast: 1.6, texel: 0.02}
  - {kind: panel, face: front, centre: [0, 4.5, 1.6], size: [9, 3.2], kelvin: -0.6, contrast: 2.2, texel: 0.014}
  - {kind: panel, face: back, centre: [0, -2.5, 1.6], size: [9, 3.2], kelvin: 0, contrast: 2, texel: 0.04}
  - {kind: panel, face: right, centre: [-4.5, 1, 1.6], size: [7, 3.2], kelvin: -1.2, contrast: 2.2, texel: 0.014, end: -1}
  - {kind: panel, face: left, centre: [4.5, 1, 1.6], size: [7, 3.2], kelvin: 0.2, contrast: 2.2, texel: 0.014, end: 1}
  # The board on its stand
  - {kind: board, centre: [0, 2.6, 1.45], paper: -1.2, ink: 3.8}
  - {kind: box, centre: [0, 2.64, 1.45], size: [1.84, 0.07, 1.53], kelvin: -0.5, contrast: 0.3, texel: 0.03}
  - {kind: cylinder, centre: [-0.7, 2.64, 0.35], diameter: 0.05, height: 0.7, kelvin: 1.5, contrast: 0.4, texel: 0.02}
  - {kind: cylinder, centre: [0.7, 2.64, 0.35], diameter: 0.05, height: 0.7, kelvin: 1.5, contrast: 0.4, texel: 0.02}
  # A cabinet, a radiator, crates and a ball
  - {kind: box, centre: [-2.3, 3.7, 1], size: [1.2, 0.6, 2], yaw: 14, kelvin: 1.2, contrast: 2, texel: 0.01}
  - {kind: box, centre: [2.1, 4.4, 0.7], size: [1.6, 0.15, 0.8], kelvin: 4, contrast: 1.4, texel: 0.01}
  - {kind: box, centre: [1.7, 2.5, 0.4], size: [0.8, 0.7, 0.8], yaw: -24, kelvin: 1.4, contrast: 2, texel: 0.007}
  - {kind: box, centre: [1.75, 2.55, 1.02], size: [0.45, 0.4, 0.44], yaw: 20, kelvin: -2.6, contrast: 1.8, texel: 0.007}
  - {kind: box, centre: [-1.35, 1.9, 0.3], size: [0.7, 0.55, 0.6], yaw: 33, kelvin: 0.6, contrast: 2.2, texel: 0.007}
  - {kind: box, centre: [3.7, 2.2, 0.8], size: [0.7, 1.5, 1.6], yaw: 6, kelvin: -2, contrast: 2, texel: 0.01}
  - {kind: box, centre: [-3.5, 1.5, 0.5], size: [0.9, 1.4, 1], yaw: -10, kelvin: 2, contrast: 2, texel: 0.01}
  - {kind: sphere, centre: [-1.35, 1.9, 0.8], diameter: 0.4, kelvin: 3, contrast: 1.5, texel: 0.007}
  # Overhead: a beam and a lamp
  - {kind: box, centre: [0, 3.5, 3.05], size: [9, 0.25, 0.3], kelvin: -2, contrast: 1.5, texel: 0.014}
  - {kind: sphere, centre: [1.2, 3.1, 2.5], diameter: 0.3, kelvin: 5, contrast: 0.6, texel: 0.01}
  - {kind: cylinder, centre: [1.2, 3.1, 2.9], diameter: 0.02, height: 0.6, kelvin: 2, contrast: 0.3, texel: 0.02}
  # A column, and hot and cold pipes
  - {kind: cylinder, centre: [2.75, 3.2, 1.6], diameter: 0.45, height: 3.2, kelvin: -1.8, contrast: 1.8, texel: 0.01}
  - {kind: cylinder, centre: [-1.45, 3.1, 1.6], diameter: 0.06, height: 3.2, kelvin: 4.6, contrast: 0.5, texel: 0.02}
  - {kind: cylinder, centre: [-2.3, 2.0, 1.6], diameter: 0.04, height: 3.2, kelvin: -4.2, contrast: 0.5, texel: 0.02}
