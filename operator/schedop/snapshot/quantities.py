"""Amounts as users write them."""

MEBIBYTE = 2**20


def is_in_bytes(resource: str) -> bool:
    return resource.startswith(("memory", "hugepages-")) or resource.endswith("storage")


def quantity(resource: str, size: float) -> str:
    if is_in_bytes(resource) and size >= MEBIBYTE:
        mebibytes = int(size // MEBIBYTE)
        return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"
    thousandths = round(size * 1000)
    return f"{thousandths}m" if thousandths % 1000 else str(thousandths // 1000)
