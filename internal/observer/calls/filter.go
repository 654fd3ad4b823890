//go:build linux && (amd64 || arm64)

package calls

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data. Both architectures put the low half of an argument first.
const (
	numberOffset    = 0
	abiOffset       = 4
	argumentsOffset = 16
)

type program = []unix.SockFilter

var (
	stop = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_TRACE}
	pass = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, skipIfTrue, skipIfFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(skipIfTrue), Jf: uint8(skipIfFalse)}
}

// condition returns a program that stops or passes a call by its arguments.
type condition func(reads bool) program

func always(bool) program { return program{stop} }

func anyBit(argument, mask uint32) condition {
	return func(bool) program {
		return program{load(argumentsOffset + 8*argument), jump(unix.BPF_JSET, mask, 0, 1), stop, pass}
	}
}

func oneOf(argument uint32, values ...uint32) condition {
	return func(bool) program {
		tests := program{load(argumentsOffset + 8*argument)}
		for _, value := range values {
			tests = append(tests, jump(unix.BPF_JEQ, value, 0, 1), stop)
		}
		return append(tests, pass)
	}
}

func notNull(argument uint32) condition {
	low := argumentsOffset + 8*argument
	return func(bool) program {
		return program{load(low), jump(unix.BPF_JEQ, 0, 0, 2), load(low + 4), jump(unix.BPF_JEQ, 0, 1, 0), stop, pass}
	}
}

func opensToWrite(flagsArgument uint32) condition {
	return func(reads bool) program {
		if reads {
			return always(reads)
		}
		return anyBit(flagsArgument, writingFlags)(reads)
	}
}

// Filter returns the seccomp program that stops, for the tracer, each call that [Enter] needs to see.
func Filter(reads bool) []unix.SockFilter {
	filter := program{
		load(abiOffset), jump(unix.BPF_JEQ, nativeABI, 1, 0), stop,
		load(numberOffset), jump(unix.BPF_JGT, newestCall, 0, 1), stop,
	}
	for _, number := range slices.Sorted(maps.Keys(rules)) {
		decision := rules[number].when(reads)
		filter = append(append(filter, jump(unix.BPF_JEQ, uint32(number), 0, len(decision))), decision...)
	}
	return append(filter, pass)
}
