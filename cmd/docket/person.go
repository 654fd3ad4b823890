package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/signer"
)

func (a *app) keygenCommand() *cobra.Command {
	var encrypt bool
	command := a.command("keygen FILE", "Make an approver's key: FILE and FILE.pub", 1, 1, func(args []string) error {
		path := args[0]
		for _, name := range []string{path, path + ".pub"} {
			if _, err := os.Lstat(name); err == nil {
				return fmt.Errorf("%s exists, and a key is never replaced", name)
			}
		}
		key, err := signer.Generate(signer.Ed25519)
		var passphrase []byte
		if err == nil && encrypt {
			passphrase, err = a.newPassphrase()
		}
		if err != nil {
			return err
		}
		public, err := ssh.NewPublicKey(key.Public())
		if err != nil {
			return err
		}
		line := ssh.MarshalAuthorizedKey(public)
		if err := signer.Save(path, key, passphrase); err != nil {
			return err
		}
		if err := output.SaveFileAs(output.Public, path+".pub", line); err != nil {
			return errors.Join(err, os.Remove(path))
		}
		return a.result(map[string]string{"file": path, "key": string(bytes.TrimSpace(line))}, string(line))
	})
	command.Flags().BoolVar(&encrypt, "passphrase", false, "encrypt the key, with $"+passphraseVariable+" or what you type")
	return command
}

// withPerson lends use a person's key: from a private key file, or from ssh-agent
// if the file is a public key. With no file it is the agent's one key among candidates.
func (a *app) withPerson(keyFile string, candidates []event.PersonKey, use func(ssh.Signer) error) error {
	if keyFile == "" {
		return withAgentKey(candidates, use)
	}
	content, err := output.ReadSmallFile(keyFile)
	if err != nil {
		return err
	}
	if public, err := event.ParsePersonKey(string(content)); err == nil {
		return withAgentKey([]event.PersonKey{public}, use)
	}
	key, err := signer.Load(keyFile, a.passphrase("Passphrase of "+output.Line(keyFile)+": "))
	if err != nil {
		return err
	}
	person, err := ssh.NewSignerFromSigner(key)
	if err != nil {
		return err
	}
	return use(person)
}

func withAgentKey(candidates []event.PersonKey, use func(ssh.Signer) error) error {
	const hint = "name your private key with --key FILE, or load it with ssh-add and name FILE.pub"
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return hinted{errors.New("there is no private key to sign with, and no ssh-agent"), hint}
	}
	connection, err := net.Dial("unix", socket)
	if err != nil {
		return hinted{fmt.Errorf("reaching ssh-agent: %w", err), hint}
	}
	defer connection.Close()
	keys, err := agent.NewClient(connection).Signers()
	if err != nil {
		return fmt.Errorf("asking ssh-agent: %w", err)
	}
	keys = slices.DeleteFunc(keys, func(key ssh.Signer) bool {
		return !slices.ContainsFunc(candidates, event.PersonKey(key.PublicKey().Marshal()).Equal)
	})
	if len(keys) != 1 {
		return hinted{fmt.Errorf("ssh-agent holds %d of the keys that could sign, and one is needed", len(keys)), hint}
	}
	return use(keys[0])
}
