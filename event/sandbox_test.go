package event

func sandboxBodies(uint64) []Body { return nil }
