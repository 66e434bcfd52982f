// Package programs tests Sluice from the user's side. Its properties generate whole
// programs, the usual mistakes included, and run them in fake time. They know no
// internals and keep no model of the pool: they only watch what the tasks see.
//
// The environment variable RAPID_CHECKS sets the number of cases for each property,
// and RAPID_SEED fixes their seed.
package programs
