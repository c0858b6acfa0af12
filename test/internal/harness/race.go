//go:build race

package harness

// RaceDetector says whether the tests, and so the brokers that they start, have the race detector.
const RaceDetector = true
