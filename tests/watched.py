"""A scheme that notes what its party seals and decrypts, which no transcript shows."""


class Watched:
    def __init__(self, scheme):
        self.scheme, self.modulus = scheme, scheme.modulus
        self.sealed, self.seeds, self.decrypted = [], [], []

    def rowwise(self, *arguments):
        return WatchedPlan(self.scheme.rowwise(*arguments), self)

    def product(self, *arguments):
        return WatchedPlan(self.scheme.product(*arguments), self)


class WatchedPlan:
    def __init__(self, plan, notes):
        self.plan, self.notes = plan, notes

    def __getattr__(self, name):
        return getattr(self.plan, name)

    def keygen(self):
        secret, public = self.plan.keygen()
        self.notes.sealed.append(bytes(public))
        return secret, public

    def encrypt(self, secret, values, seed):
        request = self.plan.encrypt(secret, values, seed)
        self.notes.seeds.append(seed)
        self.notes.sealed.append(request)
        return request

    def share(self, public, product, seed):
        reply, share = self.plan.share(public, product, seed)
        self.notes.seeds.append(seed)
        self.notes.sealed.append(reply)
        return reply, share

    def decrypt(self, *arguments):
        values = self.plan.decrypt(*arguments)
        self.notes.decrypted.append(values.centred())
        return values
