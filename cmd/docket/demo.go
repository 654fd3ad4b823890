package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/demo"
	"github.com/docket-ledger/docket/internal/output"
)

func (a *app) demoCommand() *cobra.Command {
	var folder, crashIn string
	command := a.command("demo", "See the whole job in one command, on a ledger of its own", 0, 0, func([]string) error {
		if crashIn != "" {
			return demo.Crash(a.ctx, crashIn)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		d := &demo.Demo{Out: a.out, Width: terminalWidth()}
		d.Child = func(dir string) *exec.Cmd { return exec.CommandContext(a.ctx, self, "demo", "--crash-in", dir) }
		if a.json {
			d.Out = io.Discard
		}
		if err := d.Run(a.ctx); err != nil || folder == "" {
			return err
		}
		trust, capsule := filepath.Join(folder, "trust.txt"), filepath.Join(folder, "demo.capsule")
		if err := d.Save(trust, capsule); err != nil {
			return err
		}
		text := fmt.Sprintf("\nCheck it yourself: docket-verify --trust %s %s\n", output.Line(trust), output.Line(capsule))
		return a.result(map[string]string{"trust": trust, "capsule": capsule}, text)
	})
	command.Flags().StringVar(&folder, "out", "", "leave trust.txt and demo.capsule in this `FOLDER`")
	command.Flags().StringVar(&crashIn, "crash-in", "", "be the demo's process that is killed")
	command.Flag("crash-in").Hidden = true
	return command
}
