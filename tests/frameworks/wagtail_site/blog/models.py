from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.db import models
from easy_thumbnails.fields import ThumbnailerImageField
from modelcluster.fields import ParentalKey
from wagtail import blocks
from wagtail.documents.blocks import DocumentChooserBlock
from wagtail.fields import RichTextField, StreamField
from wagtail.images.blocks import ImageBlock, ImageChooserBlock
from wagtail.models import Orderable, Page
from wagtail.snippets.blocks import SnippetChooserBlock
from wagtail.snippets.models import register_snippet


@register_snippet
class Author(models.Model):
    name = models.CharField(max_length=50)
    portrait = ThumbnailerImageField(upload_to="portraits", blank=True)
    biography = RichTextField(blank=True)


class Note(models.Model):
    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.PositiveIntegerField()
    about = GenericForeignKey()


class Post(Page):
    intro = RichTextField(blank=True)
    attachment = models.FileField(upload_to="attachments", blank=True)
    body = StreamField(
        [
            ("text", blocks.RichTextBlock()),
            ("rating", blocks.IntegerBlock()),
            ("figure", ImageBlock()),
            ("gallery", blocks.ListBlock(ImageChooserBlock())),
            ("card", blocks.StructBlock([("download", DocumentChooserBlock()), ("more", blocks.PageChooserBlock())])),
            ("byline", SnippetChooserBlock(Author)),
        ],
        blank=True,
    )


class Sidebar(Orderable):
    page = ParentalKey(Post, related_name="sidebars")
    content = StreamField([("portrait", ImageChooserBlock())])
