package calls

import "golang.org/x/sys/unix"

const nativeABI = unix.AUDIT_ARCH_AARCH64

// olderRules is empty, as arm64 has only the *at forms.
var olderRules map[uint64]rule
