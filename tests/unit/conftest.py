from tests.support.fake.scheduler import fake_scheduler

__all__ = ["fake_scheduler"]
