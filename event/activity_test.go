package event

func activityBodies(uint64) []Body { return nil }
