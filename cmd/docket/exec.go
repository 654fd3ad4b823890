package main

import "github.com/spf13/cobra"

func (a *app) observerCommands() []*cobra.Command { return nil }
