# A re-implementation of TRGS-SLAM's scheme: the whole sensor model, from full renders that are blended by row.
name: blend
renders: 15
