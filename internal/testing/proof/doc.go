// Package proof holds the tests that show that nothing is lost: sweeps of faults, crashes
// and flipped bits, metamorphic runs, fuzzing, the stored formats' fixtures, and the manual's code.
package proof
