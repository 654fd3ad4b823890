package event

func reviewBodies(uint64) []Body { return nil }
