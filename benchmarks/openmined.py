"""OpenMined PSI on half-overlapping sets of the given size, in one process. Prints its seconds."""

import sys
import time

import private_set_intersection.python as psi

count = int(sys.argv[1])
ours, theirs = ([f"id-{i:09}" for i in range(start, start + count)] for start in (0, count // 2))
start = time.perf_counter()
client, server = psi.client.CreateWithNewKey(True), psi.server.CreateWithNewKey(True)
setup = server.CreateSetupMessage(2**-40, count, theirs, psi.DataStructure.RAW)
shared = client.GetIntersection(setup, server.ProcessRequest(client.CreateRequest(ours)))
print(time.perf_counter() - start)
if len(shared) != count - count // 2:
    sys.exit("error: OpenMined PSI found other ids")
