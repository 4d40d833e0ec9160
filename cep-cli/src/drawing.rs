//! Draws automata as SVG.
