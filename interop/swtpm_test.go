package interop

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

// swtpm is an emulated TPM, with its state in a folder of the shell's.
type swtpm struct {
	*shell
	state   string
	process *exec.Cmd
}

// The socket of whichever TPM is running, and the certificates of the maker of all.
const (
	socket      = "tpm.sock"
	makerRoot   = "maker/swtpm-localca-rootca-cert.pem"
	makerIssuer = "maker/issuercert.pem"
)

// blankTPM returns a TPM that has no endorsement certificate. It is not running yet.
func (s *shell) blankTPM(name string) *swtpm {
	need(s.t, "swtpm", "swtpm_setup", "swtpm_localca", "tpm2_getcap")
	check(s.t, os.Mkdir(s.path(name), 0o700))
	s.env = append(s.env, "TPM2TOOLS_TCTI=swtpm:path="+s.path(socket))
	tpm := &swtpm{shell: s, state: s.path(name)}
	s.t.Cleanup(tpm.stop)
	return tpm
}

// endorsedTPM returns a running TPM that a maker of the test's own has endorsed.
func (s *shell) endorsedTPM(name string) *swtpm {
	tpm := s.blankTPM(name)
	check(s.t, os.MkdirAll(s.path("maker"), 0o700))
	s.write("ca.conf", fmt.Sprintf("statedir = %s\nsigningkey = %[1]s/signkey.pem\nissuercert = %[1]s/issuercert.pem\ncertserial = %[1]s/serial\n", s.path("maker")))
	s.write("ca.options", "--platform-manufacturer Test\n--platform-version 1\n--platform-model Test\n")
	s.write("setup.conf", fmt.Sprintf("create_certs_tool = %s\ncreate_certs_tool_config = %s\ncreate_certs_tool_options = %s\n",
		must(exec.LookPath("swtpm_localca")), s.path("ca.conf"), s.path("ca.options")))
	s.run("swtpm_setup --tpm2 --create-ek-cert --pcr-banks sha256 --config setup.conf --tpmstate " + tpm.state)
	return tpm.start()
}

func (tpm *swtpm) start() *swtpm {
	tpm.process = tpm.command(fmt.Sprintf("swtpm socket --tpm2 --tpmstate dir=%s --server type=unixio,path=%s --ctrl type=unixio,path=%[2]s.ctrl --flags not-need-init,startup-clear",
		tpm.state, tpm.path(socket)))
	check(tpm.t, tpm.process.Start())
	for range 3000 {
		if c, err := net.Dial("unix", tpm.path(socket)); err == nil {
			c.Close()
			return tpm
		}
		time.Sleep(10 * time.Millisecond)
	}
	tpm.t.Fatal("swtpm does not listen")
	return nil
}

// stop is a power loss.
func (tpm *swtpm) stop() {
	if tpm.process != nil {
		_, _ = tpm.process.Process.Kill(), tpm.process.Wait()
		tpm.process = nil
	}
}

// handles returns what tpm2-tools finds loaded in the TPM or left persistent, beyond the endorsement keys.
func (tpm *swtpm) handles() (found []string) {
	for _, kind := range []string{"transient", "loaded-session", "saved-session", "persistent"} {
		for line := range strings.Lines(tpm.run("tpm2_getcap handles-" + kind)) {
			if !strings.Contains(line, "0x81010") {
				found = append(found, strings.TrimSpace(line))
			}
		}
	}
	return found
}
