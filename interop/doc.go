// Package interop checks Docket's evidence with other people's code. It is a
// module of its own, so that their dependencies stay out of Docket's.
package interop
