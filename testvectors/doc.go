// Package testvectors holds language-neutral evidence files, each with the
// verdict that a verifier must give. README.md describes the manifest.
package testvectors

//go:generate go test -run TestCommittedFilesAreWhatTheGeneratorMakes . -update
