//! Movable stacks and the switch.
