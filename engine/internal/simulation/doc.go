// Package simulation has only tests. From a seed they draw what agents, tools, people, operators and a clock do to
// a ledger, and then an oracle compares its evidence with what happened.
//
// The oracle does not use the rules. It goes by what the fake tools counted, what the fake approvers saw and
// signed, what the agents were told, and the time that passed. So it finds a fault that the engine and the
// verifier share.
package simulation
