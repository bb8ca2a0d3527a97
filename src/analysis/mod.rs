//! What is done with a model beside sampling it: prediction, comparison and optimisation.
