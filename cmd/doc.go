// Package cmd holds the tests that use both built programs as a user does.
package cmd
