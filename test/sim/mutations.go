package main

import "context"

func catchMutations(context.Context, options) error { return nil }
