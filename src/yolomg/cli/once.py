"""Refuses a repeated option, of which click would keep only the last."""

import click


class OnceEach(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag) and given.count(option) > 1:
                raise click.UsageError(f"{option.opts[0]} takes one value. Run the command once for each.", ctx)
        return super().parse_args(ctx, args)
