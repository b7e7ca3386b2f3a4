"""From a model's value to what is served: the analyser, the ramp, intervals and off-spec risk."""
