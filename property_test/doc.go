// Package property holds the tests that check Sluice's guarantees on generated
// input, through the public API. It has no code to import.
//
//   - The queue tests compare each queue with a model.
//   - TestG1 to TestG10 check the pool's ten guarantees in fake time, most of them
//     by driving a pool and an exact model of it side by side.
//   - The Linearizable tests record real races, and look for an order of the
//     calls that explains them.
//   - TestSoak mixes everything at random, for as long as the flag -soak says,
//     or until as many tasks as -soak.tasks says have been accepted.
//   - TestScale runs at a hundredth of its sizes, and in full with the flag -scale.
//
// The environment variable RAPID_SEED, or the flag -rapid.seed, fixes the seed of
// the properties and of the soak. RAPID_CHECKS, or -rapid.checks, sets the number
// of cases for each property.
package property
